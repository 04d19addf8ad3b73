//! Inference without a heap.
