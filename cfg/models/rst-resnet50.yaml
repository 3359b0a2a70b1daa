# ResNet-50 with a feature pyramid, under the RST head. pretrained=False leaves out the ImageNet weights.
imagenet: resnet50.a1_in1k # timm's name for them
backbone:
  - [-1, 1, TorchVision, [2048, resnet50, null, true, 2, true]]
  - [0, 1, Index, [512, 6]] # stride 8
  - [0, 1, Index, [1024, 7]] # stride 16
  - [0, 1, Index, [2048, 8]] # stride 32
head:
  - [3, 1, Conv, [256, 1]] # 4
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, C3k2, [256, false]] # 7
  - [-1, 1, nn.Upsample, [null, 2, nearest]]
  - [[-1, 1], 1, Concat, [1]]
  - [-1, 1, C3k2, [256, false]] # 10
  - [[10, 7, 4], 1, OBB26, [nc, 1]]
