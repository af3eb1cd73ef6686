"""The sources that find poses in depth images and clouds."""
