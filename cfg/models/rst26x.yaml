# The YOLO26x body under the RST head.
body: yolo26x-obb.yaml
