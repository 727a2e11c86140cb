"""Hands a generator to other compiled packages, as the struct that robust_ext/c_api.pxd declares."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF

from robust_ext._core.generator cimport Generator
from robust_ext.c_api cimport capsule_name, family_t, from_capsule

cdef struct Exported:
    family_t interface
    void* generator


cdef inline void* owner(const family_t* f) noexcept nogil:
    return (<Exported*>f).generator


cdef bint bind(const family_t* f, const double* shapes, double* state) noexcept nogil:
    return (<Generator>owner(f)).bind(shapes, state)


cdef void log_density(
    const family_t* f, const double* state, const double* r, double factor, double* out, Py_ssize_t n
) noexcept nogil:
    (<Generator>owner(f)).log_density(state, r, factor, out, n)


cdef double sum_log_density(
    const family_t* f, const double* state, const double* r, double factor, Py_ssize_t n
) noexcept nogil:
    return (<Generator>owner(f)).sum_log_density(state, r, factor, n)


cdef void weight(
    const family_t* f, const double* state, const double* r, double factor, double* out, Py_ssize_t n
) noexcept nogil:
    (<Generator>owner(f)).weight(state, r, factor, out, n)


cdef void release(object capsule) noexcept:
    cdef const family_t* f = from_capsule(capsule)
    Py_DECREF(<object>owner(f))
    PyMem_Free(<void*>f)


def export(Generator generator not None):
    """A capsule that keeps `generator` alive."""
    cdef Exported* exported = <Exported*>PyMem_Malloc(sizeof(Exported))
    if exported == NULL:
        raise MemoryError("could not allocate a capsule")
    exported.interface = family_t(
        generator.dim, generator.n_shapes, generator.state_size, bind, log_density, sum_log_density, weight
    )
    exported.generator = <void*>generator
    Py_INCREF(generator)
    return PyCapsule_New(exported, capsule_name(), release)
