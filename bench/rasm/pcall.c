/* Calls a Lua function that adds two numbers, through lua_pcall, as often as the argument says.
 * Prints the seconds that the calls take. LuaJIT's headers are not needed for so little. */

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct lua_State lua_State;
lua_State *luaL_newstate(void);
void luaL_openlibs(lua_State *);
int luaL_loadstring(lua_State *, const char *);
int lua_pcall(lua_State *, int arguments, int results, int handler);
void lua_pushvalue(lua_State *, int);
void lua_pushinteger(lua_State *, ptrdiff_t);
ptrdiff_t lua_tointeger(lua_State *, int);
void lua_settop(lua_State *, int);

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
    long calls = count > 1 ? atol(arguments[1]) : 1, sum = 0;
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua); /* This turns the JIT on. */
    if (luaL_loadstring(lua, "return function(a, b) return a + b end") || lua_pcall(lua, 0, 1, 0))
        return 1;
    double start = seconds();
    for (long call = 0; call < calls; call++) {
        lua_pushvalue(lua, 1);
        lua_pushinteger(lua, sum);
        lua_pushinteger(lua, 1);
        if (lua_pcall(lua, 2, 1, 0))
            return 1;
        sum = lua_tointeger(lua, -1);
        lua_settop(lua, 1);
    }
    printf("%f\n", seconds() - start);
    return sum != calls;
}
