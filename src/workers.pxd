# One unit of work. `worker` is below Workers.threads and picks the scratch memory to use.
ctypedef int (*Task)(void* context, Py_ssize_t task, int worker) except -1 nogil


cdef class Workers:
    cdef readonly int threads
    cdef readonly double progress  # the share of the current job that is done, set by the job
    cdef object on_poll, pool, queue
    cdef double unpolled
    cdef bint stopping
    cdef Task task
    cdef void* context
    cdef double task_cost

    # Costs are rough nanoseconds. Both are for the thread that made the object.
    cdef int poll(self, double cost) except -1 nogil
    cdef int run(self, Task task, void* context, Py_ssize_t tasks, double task_cost) except -1 nogil

    cdef int share(self, Py_ssize_t tasks) except -1
    cdef int drain(self, int worker) except -1
