"""Has numba optimise a kernel once, as a whole.

Left alone, it optimises each helper and makes machine code of it, and does both again in every
caller, up to the kernel. Only the kernel's code is ever run.
"""

from functools import partial
from graphlib import TopologicalSorter
from inspect import iscode
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# This reaches into numba, so a version outside this range compiles in its own, slower way.
OLDEST, NEWEST = (0, 61), (0, 68)
# They fuse array expressions, and inline what LLVM will anyway. Our kernels are plain loops.
_IDLE_PASSES = {"nopython_rewrites", "inline_overloads", "inline_inlinables"}


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """A helper's code, left as it was written until a kernel links it in."""

    def finalize(self) -> None:
        self._finalized = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _get_module_for_linking(self) -> Any:
        """With all that it calls. Callers go first, since the linker takes only what is used."""
        calls, waiting = {}, [self]
        while waiting:
            if (library := waiting.pop()) not in calls:
                calls[library] = library._linking_libraries if isinstance(library, _Part) else []
                waiting += calls[library]
        *callees, whole = (
            JITCodeLibrary._get_module_for_linking(library).clone()
            for library in TopologicalSorter(calls).static_order()
        )
        for module in reversed(callees):
            whole.link_in(module)
        return whole

    @property
    def codegen(self) -> "_Part":
        """Numba asks for it only to call `set_env`."""
        return self

    def set_env(self, name: str, environment: Any) -> None:
        """Left to the kernel, which has the machine code."""


class _FewerPasses(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        nested = any(map(iscode, self.state.func_id.code.co_consts))
        skipped = _IDLE_PASSES if nested else _IDLE_PASSES | {"inline_closure_likes"}
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in skipped]
        pipeline.finalize()
        return [pipeline]


class _OptimiseOnce(_FewerPasses):
    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = JITCodeLibrary(codegen, function.__qualname__)
        self.state.library.enable_object_caching()
        usual, codegen.create_library = codegen.create_library, partial(_Part, codegen)
        try:
            result = super().compile_extra(function)
        finally:
            codegen.create_library = usual
        for environment in result._find_referenced_environments():
            codegen.set_env(environment.env_name, environment)
        return result


_KNOWN = OLDEST <= numba.version_info.short <= NEWEST
PIPELINE, HELPER_PIPELINE = (_OptimiseOnce, _FewerPasses) if _KNOWN else (Compiler, Compiler)
