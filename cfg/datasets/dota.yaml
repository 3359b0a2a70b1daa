# DOTA 1.0: aerial scenes (G.-S. Xia et al., CVPR 2018). For academic use only.
about: >
  Get DOTA 1.0 from https://captain-whu.github.io/DOTA/dataset.html, unpack it as train/images, train/labelTxt,
  val/images, val/labelTxt and, for submissions, test/images, and give that folder as path=.
path: datasets/DOTA
train: train/images
val: val/images
test: test/images
labels: dota
annotations: # for each image, the first of these folders that has its file
  train: [train/labelTxt-v1.0, train/labelTxt-v1.0/labelTxt, train/labelTxt-v1.0/DOTA-v1.0_train, train/labelTxt]
  val: [val/labelTxt-v1.0, val/labelTxt-v1.0/labelTxt, val/labelTxt-v1.0/DOTA-v1.0_val, val/labelTxt]
names: [plane, ship, storage-tank, baseball-diamond, tennis-court, basketball-court, ground-track-field, harbor, bridge,
  large-vehicle, small-vehicle, helicopter, roundabout, soccer-ball-field, swimming-pool]
round: [baseball-diamond, storage-tank, roundabout]
headings: [plane, helicopter, large-vehicle, small-vehicle, ship, harbor, baseball-diamond]
ap: voc07
tile: 1024
overlap: 200
