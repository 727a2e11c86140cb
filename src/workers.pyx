"""Runs GIL-free tasks on Python threads, and comes back for Ctrl-C and progress.

Tasks write to separate outputs, so a result never depends on the number of threads.
"""

from cpython.exc cimport PyErr_CheckSignals

from concurrent.futures import ThreadPoolExecutor, wait

cdef double POLL_EVERY = 1e7
cdef double WORTH_SHARING = 6e5  # waking a thread costs about a tenth of this


cdef class Workers:
    """A context manager. `on_poll(progress)` is called many times a second, and may raise to stop."""

    def __init__(self, int threads=1, on_poll=None):
        self.threads = threads
        self.on_poll = on_poll

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.pool is not None:
            self.pool.shutdown()
            self.pool = None

    cdef int poll(self, double cost) except -1 nogil:
        self.unpolled += cost
        if self.unpolled >= POLL_EVERY:
            self.unpolled = 0
            with gil:
                PyErr_CheckSignals()
                if self.on_poll is not None:
                    self.on_poll(self.progress)
        return 0

    cdef int run(self, Task task, void* context, Py_ssize_t tasks, double task_cost) except -1 nogil:
        cdef Py_ssize_t i
        if self.threads > 1 and tasks > 1 and tasks * task_cost > WORTH_SHARING:
            self.task, self.context, self.task_cost = task, context, task_cost
            with gil:
                return self.share(tasks)
        for i in range(tasks):
            task(context, i, 0)
            self.poll(task_cost)
        return 0

    cdef int share(self, Py_ssize_t tasks) except -1:
        if self.pool is None:
            self.pool = ThreadPoolExecutor(self.threads - 1, "robust-ext")
        self.queue = iter(range(tasks))
        self.stopping = False
        others = []
        try:
            for worker in range(1, min(self.threads, tasks)):
                others.append(self.pool.submit(self._help, worker))
            self.drain(0)
        finally:
            self.stopping = True
            try:
                wait(others)
            except BaseException:
                self.pool.shutdown()  # the tasks use the caller's memory: outlive them
                raise
        for other in others:
            other.result()
        return 0

    def _help(self, int worker):
        self.drain(worker)

    cdef int drain(self, int worker) except -1:
        cdef Py_ssize_t i
        while not self.stopping:
            i = next(self.queue, -1)
            if i < 0:
                break
            with nogil:
                self.task(self.context, i, worker)
                if worker == 0:
                    self.poll(self.task_cost)
        return 0
