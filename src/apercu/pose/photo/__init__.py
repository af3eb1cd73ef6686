"""Knowledge sources that find a pose in a photo, from a wire frame's lines or from how the object looks."""
