import pickle
import threading
from multiprocessing import Pipe

import numpy as np
from numpy.testing import assert_array_equal

from wl1lab.cluster import parcels


def test_large_arrays_leave_uncopied_and_arrive_whole_and_writable():
    rng = np.random.default_rng(0)
    arrays = [rng.random((700, 500)), rng.random(9), rng.random((300, 500)).T, np.empty(0)]
    pickled, buffers = parcels.packed(arrays)
    assert len(pickled) < 1000
    assert all(map(np.shares_memory, map(np.asarray, buffers), arrays[::2]))
    near, far = Pipe()
    sender = threading.Thread(target=lambda: [parcels.send_buffer(near, b) for b in buffers])
    sender.start()
    arrived = [parcels.received_buffer(far, far.recv()) for _ in buffers]
    sender.join()
    for given, made in zip(arrays, pickle.loads(pickled, buffers=arrived), strict=True):
        assert_array_equal(made, given)
        assert made.flags.writeable
