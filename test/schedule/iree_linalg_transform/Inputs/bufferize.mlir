iree_linalg_transform.sequence {
  bufferize
}
