"""A bounded cache whose keys are sequences, such as the operand types of an op."""

_MAX_NODE_COUNT = 1 << 14


class TrieNode[V](dict[object, "TrieNode[V]"]):
    """`node[key]` is the child for `key`, created on demand. `value` is `None` until one is stored."""

    __slots__ = ("value",)

    value: V | None

    def __missing__(self, key: object) -> TrieNode[V]:
        child = self[key] = TrieNode()
        child.value = None
        return child


class TrieCache[V](TrieNode[V]):
    """The root of a trie. Descending by one key at a time is faster than building and hashing a tuple."""

    def __init__(self) -> None:
        self._node_count = 0

    def store_value(self, node: TrieNode[V], new_node_count: int, value: V) -> V:
        """Store `value` in `node`, and return it. `new_node_count` estimates the nodes that its key added."""
        node.value = value
        self._node_count += new_node_count
        if self._node_count > _MAX_NODE_COUNT:
            self._node_count = 0
            self.clear()
        return value
