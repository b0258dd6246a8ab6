"""One-shot bufferization, and the interface models of the bufferization dialect.

Tensors become memrefs, which are updated in place unless that causes a read-after-write conflict:

    %a = tensor.insert %x into %t[%i] : tensor<8xf32>
    %y = tensor.extract %a[%j] : tensor<8xf32>

becomes the following. If `%t` were read again afterwards, the store would write to a copy.

    memref.store %x, %t[%i] : memref<8xf32>
    %y = memref.load %t[%j] : memref<8xf32>

`BufferizableOpInterface` describes how each op accesses its operands. `one_shot_analysis` uses `conflicts`
to decide which operands are copied, and `copy_insertion` inserts those copies on tensors. `converter` then
converts every op to memrefs. `driver` runs these stages.
"""
