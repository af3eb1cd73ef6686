"""The saved format, a versioned zip of JSON and arrays, and the atomic write that every file uses."""
