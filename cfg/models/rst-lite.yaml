# The default network, made for CPUs: plain residual blocks under a feature pyramid, with half of rst26n's operations.
box_width: 16
class_width: 64
angle_width: 32
backbone:
  - [-1, 1, Conv, [32, 6, 4, 1]] # straight to stride 4: a map at stride 2 would cost the most memory traffic
  - [-1, 1, Conv, [64, 3, 2]]
  - [-1, 1, Bottleneck, [64]] # 2, stride 8
  - [-1, 1, Conv, [96, 3, 2]]
  - [-1, 2, Bottleneck, [96]] # 4, stride 16
  - [-1, 1, Conv, [192, 3, 2]]
  - [-1, 2, Bottleneck, [192]]
  - [-1, 1, SPPF, [192, 5, 3, true]]
head:
  - [-1, 1, Conv, [96, 1]] # 8, stride 32
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 4], 1, Concat, [1]]
  - [-1, 1, Conv, [64, 1]]
  - [-1, 1, Bottleneck, [64]] # 12, stride 16
  - [-1, 1, Conv, [32, 1]]
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, Conv, [32, 1]]
  - [-1, 1, Bottleneck, [32]] # 17, stride 8
  - [[17, 12, 8], 1, OBB26, [nc, 1]]
