# The YOLO26n body under the RST head.
body: yolo26n-obb.yaml
