# ICDAR 2015, incidental scene text (D. Karatzas et al.). It has no val split, so train sets a fifth aside.
about: >
  Get the four archives of task 4.1 from https://rrc.cvc.uab.es/?ch=4, unpack each into a folder of its own name, such
  as ch4_training_images, and give the folder that holds them as path=.
path: datasets/ICDAR2015
train: ch4_training_images
test: ch4_test_images
annotations:
  train: ch4_training_localization_transcription_gt
  test: [Challenge4_Test_Task1_GT, Challenge4_Test_Task4_GT]
labels: icdar
protocol: icdar # a detection that lies more than half inside a ### region is not counted
names: [text]
train_defaults: { imgsz: 1280, fliplr: 0, flipud: 0, degrees: 30 } # text is never mirrored
