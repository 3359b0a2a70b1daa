# The YOLO11n body under the RST head.
body: yolo11n-obb.yaml
angle_width: 32 # hidden channels of the angle branch; the stock 16 cost precision
