"use strict";

SwaggerUIBundle({ url: "/openapi.json", dom_id: "#swagger", validatorUrl: null, defaultModelsExpandDepth: 0 });
