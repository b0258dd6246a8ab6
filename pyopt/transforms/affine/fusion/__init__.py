"""Producer-consumer and sibling fusion of `affine.for` nests."""
