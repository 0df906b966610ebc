"""Compiles every Triton kernel for a card that need not be there, and prints what came of it."""

import json
import sys

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from digitknn.search.cuda import fused, kernels

POINTERS = {"queries": "*i8", "references": "*i8", "base_keys": "*i32", "kept": "*i32"}
POINTERS |= {"distances": "*i64", "indices": "*i64"}
LAUNCHES = {
    "many": (kernels.keep_two_per_group, fused.MANY),
    "few": (kernels.keep_two_per_group, fused.FEW),
    "pick": (kernels.pick_nearest, fused.PICK),
}


def compile_for(capability, kernel, configuration):
    constants = {name: value for name, value in configuration.items() if name.isupper()}
    options = {name: value for name, value in configuration.items() if name.islower()}
    names = kernel.arg_names
    signature = {n: "constexpr" if n in constants else POINTERS.get(n, "i32") for n in names}
    aligned = {*POINTERS, "width", "n_groups"}  # as a launch finds them
    hints = {(i,): [["tt.divisibility", 16]] for i, name in enumerate(names) if name in aligned}
    source = ASTSource(kernel, signature, constants, hints)
    return triton.compile(source, target=GPUTarget("cuda", capability, 32), options=options)


if __name__ == "__main__":
    compiled = {name: compile_for(int(sys.argv[1]), *launch) for name, launch in LAUNCHES.items()}
    print(json.dumps({name: [k.metadata.shared, k.asm["ptx"]] for name, k in compiled.items()}))
