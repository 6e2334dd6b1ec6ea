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

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  tryItOutEnabled: true,
  plugins: [{ statePlugins: { auth: { wrapActions } } }],
  requestInterceptor: (request) => {
    if (request.loadSpec && key) request.headers.Authorization = `Bearer ${key}`;
    return request;
  },
});
