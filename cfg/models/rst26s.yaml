# The YOLO26s body under the RST head.
body: yolo26s-obb.yaml
