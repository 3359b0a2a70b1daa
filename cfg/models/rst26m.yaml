# The YOLO26m body under the RST head.
body: yolo26m-obb.yaml
