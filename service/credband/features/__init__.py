"""Frames to arrays: what each column is for, the encoder, its ranges and novelty."""
