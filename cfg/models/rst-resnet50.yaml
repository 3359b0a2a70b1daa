# ResNet-50 with a feature pyramid, under the RST head. pretrained=False leaves out the ImageNet weights.
backbone: resnet50.a1_in1k # timm's name; layers 1, 2 and 3 are its maps at strides 8, 16 and 32
head:
  - [3, 1, Conv, [256, 1]] # 4
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, C3k2, [256, false]] # 7
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 1], 1, Concat, [1]]
  - [-1, 1, C3k2, [256, false]] # 10
  - [[10, 7, 4], 1, OBB26, [nc, 1]]
