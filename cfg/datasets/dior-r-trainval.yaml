# DIOR-R as papers use it: train on the train and val lists together, and score on the test list.
# Report last.pt, since best.pt is chosen by its score on that test list.
about: >
  Get DIOR-R from https://gcheng-nwpu.github.io/, and give as path= the folder that holds JPEGImages-trainval,
  JPEGImages-test, Annotations/Oriented Bounding Boxes and ImageSets/Main.
path: datasets/DIOR
train: [ImageSets/Main/train.txt, ImageSets/Main/val.txt]
val: ImageSets/Main/test.txt
test: ImageSets/Main/test.txt
images: [JPEGImages-trainval, JPEGImages-test]
annotations: Annotations/Oriented Bounding Boxes
labels: voc
names: [airplane, airport, baseballfield, basketballcourt, bridge, chimney, expressway-service-area,
  expressway-toll-station, dam, golffield, groundtrackfield, harbor, overpass, ship, stadium, storagetank, tenniscourt,
  trainstation, vehicle, windmill]
round: [chimney, storagetank]
ap: voc07
train_defaults: { imgsz: 800, patience: 0 }
