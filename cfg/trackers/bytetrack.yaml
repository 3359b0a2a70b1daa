# ByteTrack on true rotated overlap. Copy this file, change it, and give the copy as tracker=.
tracker_type: bytetrack
track_high_thresh: 0.25 # detections from this score on are matched first
track_low_thresh: 0.0 # weaker ones, down to this and to conf=, may only continue a track
new_track_thresh: 0.25 # the score that starts a track
track_buffer: 30 # frames for which a lost object is remembered
match_thresh: 0.85 # a match needs an IoU above 1 minus this
fuse_score: false # multiply that IoU by the score
