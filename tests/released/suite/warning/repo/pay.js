export const open = (api) => api.sources.create({});
