"""The `triton` back end: a fused int8 search for CUDA cards from sm_80 on."""
