// The API reference. Without the key the document names no model, so Authorize loads it again.

let key = null;

function reloadWith(given, system) {
  key = given;
  system.specActions.download();
}

// Swagger UI would call any text "Authorized", so the service is asked first.
async function faultOf(given) {
  const reply = await fetch("models", { headers: { Authorization: `Bearer ${given}` } }).catch(() => null);
  if (reply?.ok) return null;
  return reply?.status === 401 ? "That key was not accepted." : "That key could not be checked.";
}

const wrapActions = {
  authorize: (action, system) => async (schemes) => {
    const [[authId, { value }]] = Object.entries(schemes);
    const message = await faultOf(value);
    system.errActions.clear({ type: "auth" });
    if (message) return system.errActions.newAuthErr({ authId, source: "Refused:", message });
    action(schemes);
    reloadWith(value, system);
  },
  logout: (action, system) => (schemes) => {
    action(schemes);
    reloadWith(null, system);
  },
};

// Swagger UI files a typed value under its parameter's whole description, which gains an example
// with the key. Filed under the parameter's name, the value outlives the reload.
const changeParamByIdentity = (_, system) => (operation, parameter, ...typed) =>
  system.specActions.changeParam(operation, parameter.get("name"), parameter.get("in"), ...typed);

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  tryItOutEnabled: true,
  plugins: [
    { statePlugins: { auth: { wrapActions }, spec: { wrapActions: { changeParamByIdentity } } } },
  ],
  requestInterceptor: (request) => {
    if (request.loadSpec && key) request.headers.Authorization = `Bearer ${key}`;
    return request;
  },
});
