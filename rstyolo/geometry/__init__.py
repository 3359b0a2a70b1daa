"""Rotated boxes and their overlap.

A box is ``(cx, cy, w, h, θ)`` in pixels and radians. The origin is the top-left corner of the image (so the centre of
the first pixel is at 0.5, 0.5), y points down, and θ runs from the x axis to side w, clockwise on screen. Canonical
boxes have w ≥ h and θ in [−π/2, π/2). A heading is in [0, 2π), from the same axis in the same direction.

Functions that take an ``Array`` work alike on NumPy arrays and torch tensors, and broadcast over leading axes.
"""
