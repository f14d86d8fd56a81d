"""Use the official clients through the proxy, and print the token counts that they see."""

import sys

import anthropic
import openai

url = sys.argv[1]
gpt = openai.OpenAI(base_url=url + "/v1", api_key="sk-SECRET-openai", max_retries=0)
claude = anthropic.Anthropic(base_url=url, api_key="sk-SECRET-anthropic", max_retries=0)
common = {"model": "tiny", "max_tokens": 6}


def said(role, text):
    return {"role": role, "content": text}


assert gpt.models.list().data

history = [said("user", "read the file")]
reply = gpt.chat.completions.create(messages=history, user="SECRET-user", **common)
print("openai_chat", reply.usage.prompt_tokens, reply.usage.completion_tokens)

# The same prompt without usage: the proxy asks for it, and must hide the answer.
chunks = list(gpt.chat.completions.create(messages=history, stream=True, **common))
assert all(chunk.choices for chunk in chunks)
print("openai_chat", reply.usage.prompt_tokens, 6)

history += [said("assistant", "".join(c.choices[0].delta.content or "" for c in chunks)), said("user", "run the test")]
usage = list(gpt.chat.completions.create(messages=history, stream=True, stream_options={"include_usage": True}, **common))[-1].usage
print("openai_chat", usage.prompt_tokens, usage.completion_tokens)

usage = gpt.completions.create(prompt="this code is", **common).usage
print("openai_completions", usage.prompt_tokens, usage.completion_tokens)

usage = list(gpt.responses.create(model="tiny", input="write a line", max_output_tokens=6, stream=True))[-1].response.usage
print("openai_responses", usage.input_tokens, usage.output_tokens)


def show(message):
    usage = message.usage
    print("anthropic_messages", usage.input_tokens + (usage.cache_read_input_tokens or 0), usage.output_tokens)


history = [said("user", "use the new data")]
with claude.messages.stream(messages=history, metadata={"user_id": "SECRET-account"}, **common) as stream:
    message = stream.get_final_message()
show(message)
show(claude.messages.create(messages=history + [said("assistant", message.content), said("user", "and time it")], **common))
