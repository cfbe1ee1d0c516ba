"""A Hermes plugin: a gateway platform whose users are the tests, one JSON object a line."""

import asyncio
import json
import os
import uuid
from pathlib import Path
from typing import Any


def register(ctx: Any) -> None:
    ctx.register_platform(
        name="loopback",
        label="Loopback",
        adapter_factory=_adapter,
        check_fn=lambda: True,
        is_connected=lambda config: "LOOPBACK_PORT" in os.environ,
        allow_all_env="LOOPBACK_ALLOW_ALL_USERS",
    )


def _adapter(config: Any) -> Any:
    from gateway.config import Platform
    from gateway.platforms.base import BasePlatformAdapter, MessageEvent, SendResult

    class Adapter(BasePlatformAdapter):
        SUPPORTS_MESSAGE_EDITING = False

        async def connect(self, *, is_reconnect: bool = False) -> bool:
            port = int(os.environ["LOOPBACK_PORT"])
            reader, self._writer = await asyncio.open_connection("127.0.0.1", port, limit=2**24)
            self._listening = asyncio.create_task(self._listen(reader))
            self._mark_connected()
            return True

        async def disconnect(self) -> None:
            self._listening.cancel()

        async def get_chat_info(self, chat_id: str) -> dict[str, str]:
            return {"name": chat_id, "type": "dm"}

        async def send(self, chat_id: str, content: str, reply_to: Any = None, metadata: Any = None) -> Any:
            self._tell(chat=chat_id, text=content)
            return SendResult(success=True, message_id=uuid.uuid4().hex)

        async def send_document(self, chat_id: str, file_path: str, *_: Any, **__: Any) -> Any:
            return await self.send(chat_id, f"[file] {Path(file_path).read_text(errors='replace')}")

        async def _listen(self, reader: asyncio.StreamReader) -> None:
            # A message that comes while the gateway restores its sessions is put aside for later.
            while getattr(self.gateway_runner, "_startup_restore_in_progress", False):
                await asyncio.sleep(0.02)
            self._tell(ready=True)
            async with asyncio.TaskGroup() as deliveries:
                async for line in reader:
                    deliveries.create_task(self._deliver(**json.loads(line)))

        async def _deliver(self, chat: str, text: str) -> None:
            source = self.build_source(chat_id=chat, user_id=chat, user_name=chat)
            await self.handle_message(MessageEvent(text=text, source=source, message_id=uuid.uuid4().hex))
            while any(key.endswith(f":{chat}") for key in self._active_sessions):
                await asyncio.sleep(0.01)
            self._tell(chat=chat, idle=True)

        def _tell(self, **message: object) -> None:
            self._writer.write(json.dumps(message).encode() + b"\n")

    adapter = Adapter(config, Platform("loopback"))
    adapter.gateway_runner = None  # The gateway fills it in.
    return adapter
