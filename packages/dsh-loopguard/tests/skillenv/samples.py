from dsh_loopguard.host.catalog import listed_names
from dsh_loopguard.skillenv.middleware import filter_request

PROMPT = """You are Hermes.
<available_skills>
  ops: Running things
    - deploy: Ship it
    - rollback: Take it back, with every step that this needs spelt out at
some length
  poetry:
    - sonnet: Fourteen lines of verse, rhymed as the old masters rhymed them
</available_skills>
Carry on."""
EVERYTHING = {"deploy", "rollback", "sonnet"}


def request(user="hi"):
    return {"messages": [{"role": "system", "content": PROMPT}, {"role": "user", "content": user}]}


def prompt_for(session):
    return filter_request(request(), session)["messages"][0]["content"]


def offered(session):
    return listed_names(prompt_for(session)) - {"hev-guide"}
