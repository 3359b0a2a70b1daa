# Machined parts on a conveyor: 40 + 20 grey photographs of 1920 x 640 px with exact labels, drawn on first use.
# They go into the cache folder, or into path= if that is a missing or empty folder.
generate: parts
train: images/train
val: images/val
names: [lever, bolt, nut, washer, bracket-left, bracket-right]
headings: [lever, bolt, bracket-left, bracket-right]
round: [washer]
symmetry: { nut: 6 }
train_defaults: { fliplr: 0, flipud: 0 } # a mirror turns a left bracket into a right one
