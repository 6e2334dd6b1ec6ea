// The API reference. Without the key the document names no model, so Authorize loads it again.

let key = null;

const thenReload = (keyOf) => (action, system) => (schemes) => {
  action(schemes);
  key = keyOf(schemes);
  system.specActions.download();
};
const wrapActions = {
  authorize: thenReload((schemes) => Object.values(schemes)[0].value),
  logout: thenReload(() => null),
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
