"""The knowledge sources that find 6-DoF poses, and the `Locator`."""
