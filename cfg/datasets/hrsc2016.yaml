# HRSC2016: ships in harbours and at sea (Z. Liu et al., ICPRAM 2017). Its ship types are read as one class.
about: >
  Get HRSC2016 from its authors or from https://www.kaggle.com/datasets/guofeng/hrsc2016, and give as path= the folder
  that holds FullDataSet/AllImages, FullDataSet/Annotations and ImageSets.
path: datasets/HRSC2016
train: ImageSets/train.txt
val: ImageSets/val.txt
test: ImageSets/test.txt
images: FullDataSet/AllImages
annotations: FullDataSet/Annotations
labels: hrsc
names: [ship]
ap: voc07
train_defaults: { imgsz: 800 }
