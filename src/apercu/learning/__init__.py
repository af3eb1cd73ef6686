"""Learns recognition graphs: explore, select, optimise, calibrate, validate. Knows no vision."""
