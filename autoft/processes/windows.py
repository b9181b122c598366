"""A Job Object, which on Windows holds all that a process starts. Used by the supervisor."""

import ctypes
import os
import sys
from ctypes import wintypes

assert sys.platform == "win32"

_PROCESS_ID_LIST, _EXTENDED_LIMITS = 3, 9  # classes of a job's information
_KILL_ON_JOB_CLOSE = 0x2000
_TERMINATE_AND_WAIT = 0x0001 | 0x00100000
_MOST_PROCESSES = 1024  # in one answer
_WAIT_MILLISECONDS = 1000

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE
_job = wintypes.HANDLE()


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION"""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
        ("io", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class _Members(ctypes.Structure):
    """JOBOBJECT_BASIC_PROCESS_ID_LIST"""

    _fields_ = (
        ("assigned", wintypes.DWORD),
        ("listed", wintypes.DWORD),
        ("ids", ctypes.c_size_t * _MOST_PROCESSES),
    )


def start_job() -> None:
    """All descendants of this process will then end with it, however it ends."""
    job = _job.value = _kernel.CreateJobObjectW(None, None)
    limits, this_process = _Limits(flags=_KILL_ON_JOB_CLOSE), wintypes.HANDLE(-1)
    size = ctypes.sizeof(limits)
    if not (
        job
        and _kernel.SetInformationJobObject(_job, _EXTENDED_LIMITS, ctypes.byref(limits), size)
        and _kernel.AssignProcessToJobObject(_job, this_process)
    ):
        raise ctypes.WinError(ctypes.get_last_error())


def descendants() -> list[int]:
    members = _Members()
    size = ctypes.sizeof(members)
    _kernel.QueryInformationJobObject(_job, _PROCESS_ID_LIST, ctypes.byref(members), size, None)
    return [pid for pid in members.ids[: members.listed] if pid != os.getpid()]


def end_descendants(status: int) -> None:
    for pid in descendants():
        if process := wintypes.HANDLE(_kernel.OpenProcess(_TERMINATE_AND_WAIT, False, pid)):
            _kernel.TerminateProcess(process, status)
            _kernel.WaitForSingleObject(process, _WAIT_MILLISECONDS)
            _kernel.CloseHandle(process)
