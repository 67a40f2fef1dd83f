"""What vLLM finds on this machine, and what it leaves there."""

import contextlib
import re
import subprocess
from multiprocessing import resource_tracker
from pathlib import Path

# vLLM makes these files without Python's tracker, for offloaded caches and for parallel CPU workers. Only its
# destructors remove them. Each name holds an id of the engine.
_UNTRACKED = re.compile(r" /dev/shm(/vllm_(?:offload|ec)_\S+|/\S+-cpushm_\d+)$", re.MULTILINE)


def lacks_bfloat16(gpus: list[str]) -> bool:
    """vLLM has no bfloat16 on NVIDIA's GPUs before Ampere, such as the T4 and the V100."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", f"--id={','.join(gpus)}"]
    with contextlib.suppress(OSError, ValueError):
        listed = subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()
        return any(float(capability) < 8 for capability in listed)
    return False


def track_shared_files() -> None:
    """Hands the files that this engine's own processes have mapped to the tracker, which outlives them all."""
    import psutil

    own = psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with contextlib.suppress(OSError):
            for name in set(_UNTRACKED.findall(Path(f"/proc/{process.pid}/maps").read_text(errors="replace"))):
                if ":" in name:
                    # The tracker cannot take such a name. Every worker has the file mapped, and needs no name for it.
                    Path(f"/dev/shm{name}").unlink(missing_ok=True)
                else:
                    resource_tracker.register(name, "shared_memory")
