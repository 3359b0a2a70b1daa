# ResNet-18 with a feature pyramid, under the RST head. pretrained=False leaves out the ImageNet weights.
imagenet: resnet18.a1_in1k # timm's name for them
backbone:
  - [-1, 1, TorchVision, [512, resnet18, null, true, 2, true]]
  - [0, 1, Index, [128, 6]] # stride 8
  - [0, 1, Index, [256, 7]] # stride 16
  - [0, 1, Index, [512, 8]] # stride 32
head:
  - [3, 1, Conv, [128, 1]] # 4
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, C3k2, [128, false]] # 7
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 1], 1, Concat, [1]]
  - [-1, 1, C3k2, [128, false]] # 10
  - [[10, 7, 4], 1, OBB26, [nc, 1]]
