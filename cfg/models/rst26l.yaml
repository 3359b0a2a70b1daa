# The YOLO26l body under the RST head.
body: yolo26l-obb.yaml
