// Says on which day a parcel arrives.
import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import OpenAI from "openai";

const DAYS = { France: 1, Spain: 2, Finland: 4 };

function transitTime({ country }) {
  return `${DAYS[country] ?? 6} working days`;
}

const { parcel } = await json(process.stdin);
const runner = new OpenAI().chat.completions.runTools({
  model: "gpt-5.4-mini",
  stream: true,
  messages: [
    { role: "system", content: readFileSync("prompt.md", "utf8") },
    { role: "user", content: parcel },
  ],
  tools: [
    {
      type: "function",
      function: {
        function: transitTime,
        parse: JSON.parse,
        description: "How long a parcel takes to a country.",
        parameters: { type: "object", properties: { country: { type: "string" } }, required: ["country"] },
      },
    },
  ],
});
console.log(await runner.finalContent());
