# dota8 in Ultralytics' layout, from DOTA (G.-S. Xia et al., CVPR 2018). For academic use only.
about: >
  It is looked for at dota8, datasets/dota8 and ../datasets/dota8, and never downloaded. Get it from
  https://docs.ultralytics.com/datasets/obb/, and give the folder that holds images and labels as path=.
path: dota8
train: images/train
val: images/val
names: [plane, ship, storage tank, baseball diamond, tennis court, basketball court, ground track field, harbor, bridge,
  large vehicle, small vehicle, helicopter, roundabout, soccer ball field, swimming pool]
round: [baseball diamond, storage tank, roundabout]
