const typeName = (value) => ({}).toString.call(value).slice(8, -1);

// Turns an input into {data, shape} or {picture, shape}. A bare array has no shape.
function parse(value, at) {
  if (/Image|Canvas|Video/.test(typeName(value))) {
    if (value.complete === false || value.readyState < 2) {
      throw new Error(`input ${at} has not loaded yet`);
    }
    const height = value.naturalHeight ?? value.videoHeight ?? value.displayHeight ?? value.height;
    const width = value.naturalWidth ?? value.videoWidth ?? value.displayWidth ?? value.width;
    return { picture: value, shape: [height, width] };
  }
  const { data, shape } = value?.shape ? value : { data: value }, { array } = PLAN.inputs[at];
  if (typeName(data).replace("Clamped", "") !== array) {
    throw new TypeError(`input ${at} must be of type ${array}, not ${typeName(data)}`);
  }
  return { data, shape };
}

function fits({ data, shape }, input) {
  if (!data) return input.fromPicture && `${shape}` === `${input.shape.slice(0, 2)}`;
  return data.length === input.length && `${shape ?? input.shape}` === `${input.shape}`;
}

// Lists the inputs. One plain object holds them by name, unless it is the only one's {data, shape}.
function inOrder(values) {
  const [named] = values, names = PLAN.inputs.map(({ name }) => name);
  if (values.length !== 1 || typeName(named) !== "Object") return values;
  if (names.length === 1 && "data" in named && "shape" in named) return values;
  if (JSON.stringify(Object.keys(named).sort()) !== JSON.stringify([...names].sort())) {
    throw new TypeError(`the inputs are {${names}}, not {${Object.keys(named)}}`);
  }
  return names.map((name) => named[name]);
}

// Finds the model's shape that fits, and returns its number and the parsed inputs.
export function match(passed) {
  const values = inOrder(passed);
  if (values.length !== PLAN.inputs.length) {
    throw new TypeError(`run takes ${PLAN.inputs.length} input(s), not ${values.length}`);
  }
  const given = values.map(parse);
  let { shapes } = PLAN;
  given.forEach((value, at) => {
    const wanted = shapes.map(({ inputs }) => inputs[at]);
    shapes = shapes.filter((_, number) => fits(value, wanted[number]));
    if (shapes.length) return;
    const needs = new Set(wanted.map(({ length, shape }) => `${length} elements ([${shape}])`));
    const found = `${value.data?.length ?? "a picture"}${value.shape ? ` ([${value.shape}])` : ""}`;
    throw new RangeError(`input ${at} needs ${[...needs].join(" or ")}, not ${found}`);
  });
  if (shapes[1]) throw new RangeError("several shapes fit; give an input as {data, shape}");
  return [PLAN.shapes.indexOf(shapes[0]), given];
}
