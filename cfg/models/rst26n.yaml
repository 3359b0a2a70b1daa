# The YOLO26n body under the RST head.
body: yolo26n-obb.yaml
angle_width: 32 # hidden channels of the angle branch; the stock 16 cost precision
