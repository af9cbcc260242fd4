"""`launcher=ray`: jobs on the nodes of a Ray cluster, which need not see the workspace."""

import json
import threading
import uuid
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hillstep import files
from hillstep.errors import UserError
from hillstep.launchers import hardware, transfer
from hillstep.launchers.interface import WORKER_LOG, JobFiles, Needs, require
from hillstep.launchers.local import Local
from hillstep.settings import LauncherSettings

PROBE_SECONDS = 15
_TICKET = "ray.json"  # all that a later command needs to find the job again


@dataclass(frozen=True)
class _Session:
    options: dict[str, Any]  # what each job asks of Ray
    scratch: str | None
    env: dict[str, str]


class Ray:
    shares_files = False

    def __init__(self, settings: LauncherSettings, needs: Needs) -> None:
        settings.allow("ray")
        self.settings, self.needs = settings, needs
        self._unsent: dict[Path, tuple[Any, str, JobFiles]] = {}
        self._sending: dict[str, threading.Lock] = defaultdict(threading.Lock)  # by node
        self._joining = threading.Lock()

    def check(self) -> None:
        require("ray", "ray")
        if self.settings.address:
            self._probe()
        else:
            settings = self.settings
            Local(
                LauncherSettings(workers=settings.workers, cpus=settings.cpus, gpus=settings.gpus), self.needs
            ).check()

    def start(self, entry: str, job: Path, job_files: JobFiles | None) -> None:
        """Only asks for a seat. The files follow in `wait`, once Ray has found one."""
        assert job_files
        session, name = self._session, f"trial-{job.name}-{uuid.uuid4().hex[:12]}"
        ticket = {"seat": name, "job": str(job.relative_to(job_files.root)), "own": job_files.own}
        files.write(job / _TICKET, json.dumps(ticket))
        seat = self._seat_class.options(name=name, lifetime="detached", **session.options)
        self._unsent[job] = seat.remote(session.scratch, job_files.key), entry, job_files

    def wait(self, job: Path) -> None:
        if not self._reachable(job):
            return
        import ray

        try:
            if job in self._unsent:
                self._send(job, *self._unsent.pop(job))
            self._collect(job)
        except ray.exceptions.RayError as error:
            (job / WORKER_LOG).write_text(f"Ray lost the job: {error}", "utf-8")
        self.cancel(job)

    def running(self, job: Path) -> bool:
        return (job / _TICKET).exists()

    def cancel(self, job: Path) -> None:
        if not self._reachable(job):
            return
        import ray

        with suppress(ValueError, FileNotFoundError):  # it has ended already
            ray.kill(ray.get_actor(_ticket(job)["seat"]))
        (job / _TICKET).unlink(missing_ok=True)

    def _reachable(self, job: Path) -> bool:
        """A cluster that an earlier command started for itself has ended with it."""
        with self._joining:
            return self.running(job) and bool(self.settings.address or "_session" in vars(self)) and bool(self._session)

    def _send(self, job: Path, seat: Any, entry: str, job_files: JobFiles) -> None:
        import ray

        node, copy = ray.get(seat.place.remote())
        ticket, fixed = _ticket(job), transfer.stamps(job_files.root, job_files.fixed, job_files.followed)
        with self._sending[node]:  # so that jobs which arrive together do not each bring the data
            lacking = ray.get(seat.lacking.remote(fixed, job_files.own))
            own = [name for name in transfer.listing(job_files.root, job_files.own) if not name.endswith(_TICKET)]
            for batch in transfer.batches(job_files.root, [*lacking, *own], job_files.followed):
                ray.get(seat.receive.remote(batch))
            ray.get(seat.note.remote({name: fixed[name] for name in lacking}))
        files.write(job / _TICKET, json.dumps(ticket | {"node": node, "copy": copy}))
        env, gpu = self._session.env | dict(job_files.env), bool(self._session.options["num_gpus"])
        with suppress(ray.exceptions.RayActorError):  # the seat leaves as soon as its job has ended
            ray.get(seat.start.remote(entry, ticket["job"], job_files.fixed, job_files.own, env, gpu))

    def _collect(self, job: Path) -> None:
        import ray

        ticket = _ticket(job)
        if "node" not in ticket:
            return
        collect, clear = (task.options(**_on(ticket["node"])) for task in self._tasks)
        for batch in collect.remote(ticket["copy"], ticket["job"], ticket["own"]):
            if not job.exists():
                return
            transfer.receive(job.parents[len(Path(ticket["job"]).parts) - 1], ray.get(batch))
        with suppress(ray.exceptions.RayError):
            ray.get(clear.remote(ticket["copy"], ticket["own"]))

    @cached_property
    def _seat_class(self) -> Any:
        import ray

        from hillstep.launchers import node

        return ray.remote(node.Seat)

    @cached_property
    def _tasks(self) -> tuple[Any, Any]:
        import ray

        from hillstep.launchers import node

        return ray.remote(node.collect), ray.remote(node.clear)

    @cached_property
    def _session(self) -> _Session:
        from hillstep.launchers import cluster

        require("ray", "ray")
        settings, env = self.settings, {}
        if settings.address:
            cluster.join(settings.address)
            scratch = settings.scratch
        else:
            folder = cluster.start(max(len(hardware.cores()), settings.workers * (settings.cpus or 1)))
            scratch, env = settings.scratch or str(folder), {"HOME": str(Path.home())}
        everywhere = [node["Resources"] for node in _nodes()]
        gpus = settings.gpus or int(settings.wants_gpu(self.needs.gpu) and any(n.get("GPU") for n in everywhere))
        options = {"num_cpus": settings.cpus or 1, "num_gpus": gpus, "accelerator_type": settings.accelerator}
        sizes = [int(node["Resources"]["CPU"]) for node in _nodes() if _fits(node, options)]
        if not sizes:
            kind = f" of type {settings.accelerator}" if settings.accelerator else ""
            raise UserError(
                f"No node of the Ray cluster has {options['num_cpus']} cores and {gpus} GPUs{kind}. "
                "Lower launcher.cpus or launcher.gpus, or add a node; `ray status` shows what there is."
            )
        cpus = settings.cpus or max(1, min(sizes) // -(-settings.workers // len(sizes)))
        return _Session(options | {"num_cpus": cpus}, scratch, env | hardware.thread_limits(cpus))

    def _probe(self) -> None:
        """Each node that could get a job must have this very hillstep."""
        options = self._session.options
        import ray

        def digest() -> str | None:  # nested, so that it travels as code to a node without hillstep
            try:
                from hillstep.files import code_digest
            except ImportError:
                return None
            return code_digest()

        task = ray.remote(digest)
        probes = {task.options(**_on(node["NodeID"])).remote(): node for node in _nodes() if _fits(node, options)}
        for probe in ray.wait(list(probes), num_returns=len(probes), timeout=PROBE_SECONDS)[0]:
            with suppress(ray.exceptions.RayError):  # a node that has just died will get no job
                if (found := ray.get(probe)) != files.code_digest():
                    raise UserError(
                        f"The Ray node {probes[probe]['NodeManagerHostname']} has {'another' if found else 'no'} "
                        "hillstep. Install this one in the environment that runs `ray start` there."
                    )


def _ticket(job: Path) -> dict[str, Any]:
    return dict(json.loads((job / _TICKET).read_bytes()))


def _nodes() -> list[dict[str, Any]]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]


def _fits(node: dict[str, Any], options: dict[str, Any]) -> bool:
    wanted = {"CPU": options["num_cpus"], "GPU": options["num_gpus"]}
    wanted |= {f"accelerator_type:{options['accelerator_type']}": 0.001} if options["accelerator_type"] else {}
    return all(node["Resources"].get(name, 0) >= amount for name, amount in wanted.items())


def _on(node: str) -> dict[str, Any]:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}
