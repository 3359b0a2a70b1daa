# MSRA-TD500: lines of text at any angle (C. Yao et al., CVPR 2012). It has no val split, so train sets a fifth aside.
about: >
  Get MSRA-TD500 from https://tc11.cvc.uab.es/datasets/MSRA-TD500_1, and give as path= the folder that holds train and
  test.
path: datasets/MSRA-TD500
train: train
test: test
labels: msra
names: [text]
train_defaults: { imgsz: 800, fliplr: 0, flipud: 0, degrees: 90 } # text is never mirrored
