from robust_ext._core.climbing cimport Climber
from robust_ext._core.mixture cimport Component

# Of the summit last reached, in the climber's frame as it stands.
cdef double laplace_log_mass(Climber climber) noexcept nogil

# Correct the frame at that summit, which may move a little, and return a better log mass. `shift`, zero on
# entry, gets the way from the summit to the middle of the mass.
cdef double measure(Climber climber, double* theta, double* shift) except? -1 nogil

# Make a component from the summit and the frame.
cdef void describe(Climber climber, const double* theta, Component* component) noexcept nogil
