# DOTAv1.5 in Ultralytics' layout, from DOTA (G.-S. Xia et al., CVPR 2018). For academic use only.
about: >
  It is looked for at DOTAv1.5, datasets/DOTAv1.5 and ../datasets/DOTAv1.5, and never downloaded. Get it from
  https://docs.ultralytics.com/datasets/obb/, and give the folder that holds images and labels as path=.
path: DOTAv1.5
train: images/train
val: images/val
test: images/test
names: [plane, ship, storage tank, baseball diamond, tennis court, basketball court, ground track field, harbor, bridge,
  large vehicle, small vehicle, helicopter, roundabout, soccer ball field, swimming pool, container crane]
round: [baseball diamond, storage tank, roundabout]
tile: 1024
overlap: 200
