"""A shop's agent, traced by the real OpenTelemetry SDK and a real instrumentation of the OpenAI client.

It runs as a program, since an instrumentation changes the client for the whole process.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SYSTEM = "You answer questions about orders."
PARAMETERS = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TOOL = {"name": "track", "description": "Says where an order is.", "parameters": PARAMETERS}
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
COMPLAINT = "It did not say where the order is."


def question(order, key):
    return f"Where is order {order}? My key is {key}"


def city(order):
    return f"Depot {order % 7}"


def is_helped(order):
    return order % 3 != 0


def answer(order):
    return f"It is in {city(order)}." if is_helped(order) else "Please wait."


def production_model(request):
    """For the mock provider's `fault_for`."""
    messages = request["messages"]
    order = int(messages[1]["content"].split()[3].rstrip("?"))
    message = {"role": "assistant", "content": answer(order) if messages[-1]["role"] == "tool" else "You are welcome."}
    if len(messages) == 2:
        function = {"name": "track", "arguments": json.dumps({"order": order})}
        message |= {"content": None, "tool_calls": [{"id": f"call_{order}", "type": "function", "function": function}]}
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


def record(provider, folder, orders, key):
    """Writes a folder for each way of tracing. Each has the agent's conversations, with two turns each."""
    provider.fault_for, usual = production_model, provider.fault_for
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("OTEL_", "OPENINFERENCE_"))}
    subprocess.run(
        [sys.executable, "-P", __file__, provider.url, folder, json.dumps(orders), key], check=True, env=variables
    )
    provider.fault_for = usual
    provider.requests.clear()


def converse(client, tracer, rate, order, key):
    messages = [{"role": "system", "content": SYSTEM}]
    for turn, said in enumerate((question(order, key), f"Thanks for order {order}.")):
        messages.append({"role": "user", "content": said})
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": f"chat-{order}"}
        with tracer.start_as_current_span("invoke_agent shop", attributes=attributes):
            while True:
                tools = [{"type": "function", "function": TOOL}]
                reply = client.chat.completions.create(model="shop", messages=messages, tools=tools)
                messages.append((message := reply.choices[0].message).model_dump(exclude_none=True))
                if not message.tool_calls:
                    break
                with tracer.start_as_current_span("GET /orders", attributes={"http.request.method": "GET"}):
                    result = json.dumps({"place": city(order), "api_key": key})
                messages.append({"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": result})
        if turn == 0:
            with tracer.start_as_current_span("POST /feedback"):
                rate(reply.id, is_helped(order))


def trace_into(folder, way, url, orders, key):
    from openai import OpenAI
    from opentelemetry.exporter.otlp.json.file._log_exporter import FileLogExporter
    from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

    if way == "openinference":
        from openinference.instrumentation.openai import OpenAIInstrumentor
    else:
        from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

    os.environ.pop(CAPTURE, None)
    if way not in ("openinference", "no_content"):
        os.environ[CAPTURE] = "span_only" if way == "console" else way
    folder.mkdir(parents=True)
    spans, logs = TracerProvider(), LoggerProvider()
    with (folder / "spans.jsonl").open("w") as file:
        exporter = ConsoleSpanExporter(out=file) if way == "console" else FileSpanExporter(stream=file)
        spans.add_span_processor(SimpleSpanProcessor(exporter))
        logs.add_log_record_processor(SimpleLogRecordProcessor(FileLogExporter(folder / "logs.jsonl")))

        def rate(reply, is_good):
            fields = {"name": "thumbs", "score.value": float(is_good)} | ({} if is_good else {"explanation": COMPLAINT})
            attributes = {f"gen_ai.evaluation.{name}": value for name, value in fields.items()}
            attributes["gen_ai.response.id"] = reply
            logs.get_logger("shop").emit(event_name="gen_ai.evaluation.result", attributes=attributes)

        OpenAIInstrumentor().instrument(tracer_provider=spans, logger_provider=logs)
        client = OpenAI(base_url=url, api_key="none")
        for order in range(100, 100 + orders):
            converse(client, spans.get_tracer("shop"), rate, order, key)
        OpenAIInstrumentor().uninstrument()
        spans.shutdown()
        logs.shutdown()


if __name__ == "__main__":
    for way, orders in json.loads(sys.argv[3]).items():
        trace_into(Path(sys.argv[2], way), way, sys.argv[1], orders, sys.argv[4])
