# HRSC2016 as papers use it: train on the train and val lists together, and score on the test list.
# Report last.pt, since best.pt is chosen by its score on that test list.
about: >
  Get HRSC2016 from its authors or from https://www.kaggle.com/datasets/guofeng/hrsc2016, and give as path= the folder
  that holds FullDataSet/AllImages, FullDataSet/Annotations and ImageSets.
path: datasets/HRSC2016
train: [ImageSets/train.txt, ImageSets/val.txt]
val: ImageSets/test.txt
test: ImageSets/test.txt
images: FullDataSet/AllImages
annotations: FullDataSet/Annotations
labels: hrsc
names: [ship]
ap: voc07
train_defaults: { imgsz: 800, patience: 0 }
