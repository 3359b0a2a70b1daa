# MobileNetV4-small with a path aggregation neck, under the RST head. backbone= puts any timm model under this neck.
backbone: mobilenetv4_conv_small.e2400_r224_in1k # layers 1, 2 and 3 are its maps at strides 8, 16 and 32
angle_width: 32
head:
  - [3, 1, Conv, [128, 1]]
  - [-1, 1, SPPF, [128, 5]] # 5
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, C3k2, [96, false]] # 8
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 1], 1, Concat, [1]]
  - [-1, 1, C3k2, [64, false]] # 11, stride 8
  - [-1, 1, Conv, [64, 3, 2]]
  - [[-1, 8], 1, Concat, [1]]
  - [-1, 1, C3k2, [96, false]] # 14, stride 16
  - [-1, 1, Conv, [96, 3, 2]]
  - [[-1, 5], 1, Concat, [1]]
  - [-1, 1, C3k2, [128, false]] # 17, stride 32
  - [[11, 14, 17], 1, OBB26, [nc, 1]]
