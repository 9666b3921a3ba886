"""Sends prompts to a ComfyUI that is already running, through its HTTP API and its websocket."""

import asyncio
import io
import uuid
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import numpy as np
import numpy.typing as npt
import safetensors.numpy
from PIL import Image

_LAST_EVENTS = ("execution_success", "execution_error", "execution_interrupted")


@dataclass
class Node:
    """An input may be another node, which stands for its first output, or a node and an index."""

    kind: str
    inputs: dict[str, Any]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def add_to(self, prompt: dict[str, Any]) -> None:
        inputs = {}
        for name, value in self.inputs.items():
            link = (value, 0) if isinstance(value, Node) else value
            if isinstance(link, tuple):
                link[0].add_to(prompt)
                link = [link[0].id, link[1]]
            inputs[name] = link
        prompt[self.id] = {"class_type": self.kind, "inputs": inputs}


def node(kind: str, **inputs: object) -> Node:
    return Node(kind, inputs)


@dataclass
class Run:
    events: list[dict[str, Any]]
    """The last one says how the prompt ended."""
    results: list[npt.NDArray[Any]]
    """Of each saving node: its latent, or its pictures as bytes."""

    def progress_of(self, worker: Node) -> list[float]:
        reports = [event["data"] for event in self.events if event["type"] == "progress"]
        return [each["value"] / each["max"] for each in reports if each["node"] == worker.id]


class ComfyUi:
    def __init__(self, url: str) -> None:
        self._url = url

    def get(self, path: str) -> Any:  # noqa: ANN401
        async def get() -> object:
            async with self._session() as session:
                return await (await session.get(path)).json()

        return asyncio.run(get())

    def load_picture(self, pixels: npt.NDArray[np.uint8]) -> Node:
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "PNG")
        return node("LoadImage", image=self._upload(file.getvalue(), "png"))

    def load_latent(self, latent: npt.NDArray[np.float32]) -> Node:
        tensors = {"latent_tensor": latent, "latent_format_version_0": np.zeros(0, np.float32)}
        return node("LoadLatent", latent=self._upload(safetensors.numpy.save(tensors), "latent"))

    def run(self, *savers: Node, interrupt: Node | None = None) -> Run:
        """With `interrupt`, the prompt is interrupted once that node has made some progress."""
        return asyncio.run(self._run(savers, interrupt))

    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(self._url, raise_for_status=True)

    def _upload(self, content: bytes, extension: str) -> str:
        async def upload() -> str:
            form = aiohttp.FormData({"type": "temp"})
            form.add_field("image", content, filename=f"{uuid.uuid4().hex}.{extension}")
            async with self._session() as session:
                answer = await (await session.post("/upload/image", data=form)).json()
                return f"{answer['name']} [temp]"

        return asyncio.run(upload())

    async def _run(self, savers: tuple[Node, ...], interrupt: Node | None) -> Run:
        prompt: dict[str, Any] = {}
        for saver in savers:
            saver.add_to(prompt)
        client, run, files = uuid.uuid4().hex, Run([], []), {}
        async with (
            self._session() as session,
            session.ws_connect("/ws", params={"clientId": client}) as socket,
        ):
            request = {"prompt": prompt, "client_id": client}
            answer = await session.post("/prompt", json=request, raise_for_status=False)
            assert answer.ok, await answer.text()
            while not run.events or run.events[-1]["type"] not in _LAST_EVENTS:
                run.events.append(event := await socket.receive_json(timeout=900))
                if event["type"] == "executed" and event["data"]["output"]:
                    (files[event["data"]["node"]],) = event["data"]["output"].values()
                if interrupt and any(run.progress_of(interrupt)):
                    await session.post("/interrupt")
                    interrupt = None
            for saver in savers:
                if saver.id in files:
                    run.results.append(await _download(session, files[saver.id]))
        return run


async def _download(session: aiohttp.ClientSession, files: list[Any]) -> npt.NDArray[Any]:
    contents = [await (await session.get("/view", params=file)).read() for file in files]
    if files[0]["filename"].endswith(".latent"):
        return np.asarray(safetensors.numpy.load(contents[0])["latent_tensor"])
    return np.stack([np.asarray(Image.open(io.BytesIO(content))) for content in contents])
