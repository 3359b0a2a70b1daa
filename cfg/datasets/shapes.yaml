# Bars, needles, squares and arrows at known angles: 800 + 200 images of 320 px, drawn on first use.
# They go into the cache folder, or into path= if that is a missing or empty folder.
generate: shapes
train: images/train
val: images/val
names: [bar, needle, square, arrow]
headings: [arrow]
