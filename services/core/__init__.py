"""The few types that every other part uses: errors, arrays, rectangles and the canvas."""
